sink_sources = [
  'event.c',
  'http/batch.c',
  'http/format.c',
  'http/http_sink.c',
  'http/judge.c',
  'http/signature.c',
  'lane.c',
  'rocketmq/judge.c',
  'rocketmq/layout.c',
  'rocketmq/links.c',
  'rocketmq/producer.c',
  'rocketmq/properties.c',
  'rocketmq/reply.c',
  'rocketmq/request.c',
  'rocketmq/rocketmq_sink.c',
  'rocketmq/topics.c',
  'senders.c',
  'sink.c',
  'sql/batch.c',
  'sql/sql_sink.c',
  'sql/targets.c',
]
sink_deps = [apply_dep, config_dep, http_dep]
if rdkafka.found()
  sink_sources += ['kafka/client.c', 'kafka/kafka_sink.c', 'kafka/producer.c', 'kafka/topic.c']
  sink_deps += rdkafka
endif
if rabbitmq.found()
  sink_sources += ['rabbitmq/confirms.c', 'rabbitmq/envelope.c', 'rabbitmq/rabbitmq_sink.c']
  sink_deps += rabbit_dep
endif
sink_dep = declare_dependency(
  link_with: static_library('sink', sink_sources, dependencies: sink_deps),
  dependencies: sink_deps)
