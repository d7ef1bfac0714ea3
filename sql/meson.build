sql_files_header = custom_target(
  input: ['mysql.sql', 'postgres.sql', 'schema.sql', 'sqlite.sql'],
  output: 'sql_files.h',
  command: [find_program('../tools/embed.py'), '@OUTPUT@', '@INPUT@'])
