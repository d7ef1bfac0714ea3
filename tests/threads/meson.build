# Linked into outboxd in a ThreadSanitizer build only; declared in every build, so that the linter finds its flags.
threads_check_dep = []
glib_sync = static_library('glib_sync', 'glib_sync.c', dependencies: glib, build_by_default: false)
if get_option('b_sanitize') == 'thread'
  wraps = []
  foreach line : import('fs').read('glib_sync.c').split('\n')
    if line.startswith('WRAP(')
      wraps += '-Wl,--wrap=' + line.split(',')[1].strip()
    endif
  endforeach
  threads_check_dep = declare_dependency(link_whole: glib_sync, link_args: wraps)
endif
