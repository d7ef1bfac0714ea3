alert_deps = [json_c, sink_dep, store_dep]
alert_dep = declare_dependency(
  link_with: static_library('alert',
    'alerting.c',
    'channel.c',
    'channels/alertmanager.c',
    'channels/chat.c',
    'channels/webhook.c',
    'conditions.c',
    'courier.c',
    'dispatch.c',
    'review.c',
    'rules.c',
    'watcher.c',
    'wording.c',
    dependencies: alert_deps),
  dependencies: alert_deps)
