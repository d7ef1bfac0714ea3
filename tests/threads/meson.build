# Linked into outboxd in a ThreadSanitizer build only.
threads_check_dep = []
if get_option('b_sanitize') == 'thread'
  wraps = []
  foreach line : import('fs').read('glib_sync.c').split('\n')
    if line.startswith('WRAP(')
      wraps += '-Wl,--wrap=' + line.split(',')[1].strip()
    endif
  endforeach
  threads_check_dep = declare_dependency(sources: files('glib_sync.c'), link_args: wraps)
endif
