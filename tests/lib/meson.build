# For tests/test_library.py. Running it without arguments checks that it loads, and makes `meson test` build it.
test('library_shell', executable('shell', 'shell.c', 'failing_malloc.c',
  include_directories: '../../lib', link_with: client_libraries, dependencies: [client_databases, dependency('threads')]),
  depends: client_archives)
