# So that `make lint` checks these too. The Makefile beside this builds them as an application would.
microhttpd = dependency('libmicrohttpd', include_type: 'system')
foreach name : ['producer', 'consumer']
  executable(name, name + '.c', include_directories: '../../lib', link_with: client_libraries,
    dependencies: [client_databases, microhttpd])
endforeach
