clients_sources = files('registry.c', 'sql.c')
if sqlite.found()
  clients_sources += files('sqlite.c')
endif

clients_library = both_libraries(
  'bulkhead-clients',
  clients_sources,
  c_args: sqlite.found() ? ['-DBH_WITH_SQLITE'] : [],
  link_with: [core_library, http_library],
  dependencies: [jansson, sqlite],
  kwargs: library_options,
)
pkgconfig.generate(
  clients_library,
  description: 'Stores behind Bulkhead pools',
  requires: [core_library, jansson],
)
