executable('textbook', 'textbook.c',
  include_directories: include_directories('..'),
  dependencies: [glib, dependency('libpq', include_type: 'system'), dependency('libmariadb', include_type: 'system')])
executable('four_ways', 'four_ways.c',
  dependencies: [glib, dependency('libpq', include_type: 'system'), dependency('libcurl', include_type: 'system')])
executable('bare_xa', 'bare_xa.c', dependencies: [glib, dependency('libmariadb', include_type: 'system')])
executable('stopwatch', 'stopwatch.c',
  dependencies: [glib, dependency('libpq', include_type: 'system'), dependency('libmicrohttpd', include_type: 'system')])
executable('library', 'library.c',
  include_directories: include_directories('..'),
  link_with: client_archives,
  dependencies: [glib, client_databases, dependency('libcrypto')])
