clients_sources = files('registry.c', 'sql.c')
if sqlite.found()
  clients_sources += files('sqlite.c')
endif
