feed_sources = ['feed.c', 'feeds.c', 'record.c']
feed_deps = [service_dep, sink_dep, store_dep]
if rdkafka.found()
  feed_sources += 'kafka_feed.c'
endif
if rabbitmq.found()
  feed_sources += ['rabbitmq_feed.c', 'rabbitmq_record.c']
endif
feed_dep = declare_dependency(
  link_with: static_library('feed', feed_sources, dependencies: feed_deps),
  dependencies: feed_deps)
