# liboutbox, and a library for each database, so that an application links only the client that it uses.
pkgconfig = import('pkgconfig')
client_include = include_directories('.', '..', '../src')

# Another compiler cannot link an archive of LTO objects.
client_args = ['-fno-lto']

# An archive has no hidden symbols, so the functions shared with the daemon get names that no application has.
foreach name : [
  'base64_read', 'header_defect', 'header_name_is_valid', 'header_value_is_valid', 'message_row_defect',
  'text_is_plain', 'text_is_utf8', 'topic_is_valid', 'topic_matches', 'topic_matches_any', 'topic_pattern_is_valid',
  'webhook_key_new', 'webhook_sign',
]
  client_args += '-D@0@=outbox_private_@0@'.format(name)
endforeach

client_options = {
  'c_args': client_args,
  'gnu_symbol_visibility': 'hidden',
  'include_directories': client_include,
  'install': true,
  'version': meson.project_version(),
  'soversion': 0,
}

liboutbox = both_libraries('outbox',
  'enqueue.c',
  'inbox.c',
  'verify.c',
  '../src/core/encoding.c',
  '../src/core/message_row.c',
  '../src/core/topic.c',
  '../src/core/webhook.c',
  dependencies: dependency('libcrypto'), kwargs: client_options)
install_headers('outbox.h')
pkgconfig.generate(liboutbox, description: 'The client library of outboxd')

client_libraries = [liboutbox]
client_archives = [liboutbox.get_static_lib()]
client_databases = []
foreach name, client : {'postgres': 'libpq', 'mysql': 'libmariadb', 'sqlite': 'sqlite3'}
  client_databases += dependency(client, include_type: 'system')
  client_libraries += both_libraries('outbox-' + name, name + '.c',
    dependencies: client_databases[-1], kwargs: client_options)
  client_archives += client_libraries[-1].get_static_lib()
  pkgconfig.generate(client_libraries[-1], description: 'liboutbox on ' + client, requires: [liboutbox, client])
endforeach
alias_target('liboutbox', client_libraries, client_archives)
