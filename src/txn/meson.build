txn_deps = [apply_dep, json_c, service_dep, sink_dep, store_dep]
txn_dep = declare_dependency(
  link_with: static_library('txn',
    'callee.c',
    'half_check.c',
    'half_reconciler.c',
    'half_service.c',
    'coordinator.c',
    'crew.c',
    'link.c',
    'participants.c',
    'recovery.c',
    'run.c',
    'run_branch.c',
    'run_log.c',
    'txn_request.c',
    dependencies: txn_deps),
  dependencies: txn_deps)
