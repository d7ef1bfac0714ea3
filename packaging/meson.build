# What is installed beside the binary and the library.
datadir = get_option('datadir')

man_pages = []
foreach page, source : {'outboxd.1': 'commands.md', 'outboxd.yaml.5': 'configuration.md'}
  man_pages += custom_target(page, input: '../docs' / source, output: page, capture: true,
    command: [find_program('man-page'), page, meson.project_version(), '@INPUT@'],
    install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[-1])
endforeach
alias_target('installed', outboxd, client_libraries, client_archives, man_pages)

install_data('completion.bash', rename: 'outboxd', install_dir: datadir / 'bash-completion/completions')
install_data('outboxd.yaml', install_dir: datadir / 'outboxd')
install_subdir('../docs', install_dir: datadir / 'doc/outboxd')
install_data('../README.md', install_dir: datadir / 'doc/outboxd')

# systemd reads these under lib, whatever the library directory is.
configure_file(input: 'outboxd.service.in', output: 'outboxd.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')}, install_dir: 'lib/systemd/system')
install_data('sysusers.conf', rename: 'outboxd.conf', install_dir: 'lib/sysusers.d')
install_data('tmpfiles.conf', rename: 'outboxd.conf', install_dir: 'lib/tmpfiles.d')
