# fuzz_<name>.c, with the layer that it needs. Its first inputs are in seeds.py.
fuzzers = {
  'rocketmq_reply': sink_dep,
  'rocketmq_layout': sink_dep,
  'json': apply_dep,
  'timestamp': core_dep,
  'topic': core_dep,
  'headers': core_dep,
  'statement': alert_dep,
  'config': config_dep,
  'text': sink_dep,
  'url': [db_dep, http_dep],
  'http_answer': sink_dep,
  'plan': db_dep,
  'postgres_result': [db_dep, dependency('libpq', include_type: 'system')],
  'place': ops_dep,
  'values': apply_dep,
  'transaction': txn_dep,
  'send': cli_dep,
  'command_line': cli_dep,
  'api_call': api_dep,
  'webhook': [core_dep, declare_dependency(include_directories: client_include, link_with: client_archives[0])],
}
if rabbitmq.found()
  fuzzers += {'amqp': feed_dep}
endif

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
