# fuzz_<name>.c, with the layer that it needs. Its first inputs are in seeds.py.
fuzzers = {
  'rocketmq_reply': sink_dep,
  'rocketmq_layout': sink_dep,
  'json': apply_dep,
  'timestamp': core_dep,
  'topic': core_dep,
  'headers': core_dep,
  'statement': apply_dep,
  'config': config_dep,
}

# Other builds only compile them, so that they cannot fall behind.
programs = []
foreach name, layer : fuzzers
  harness = static_library('harness_' + name, 'fuzz_' + name + '.c', dependencies: layer)
  if get_option('fuzz')
    programs += executable('fuzz_' + name, link_whole: harness, dependencies: layer, link_args: '-fsanitize=fuzzer')
  endif
endforeach
if get_option('fuzz')
  alias_target('fuzzers', programs)
endif
