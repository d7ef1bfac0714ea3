# test_<name>.c, with the layer that it needs.
unit_tests = {
  'http': http_dep,
  'sink': sink_dep,
  'config': config_dep,
  'db': db_dep,
  'db_schema': store_dep,
}

foreach name, layer : unit_tests
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: layer), protocol: 'tap', timeout: 120)
endforeach
