service_library = both_libraries(
  'bulkhead-service',
  files('admin.c', 'faults.c', 'loops.c', 'router.c', 'service.c', 'threaded.c'),
  link_with: [core_library, http_library, clients_library],
  dependencies: [threads, jansson],
  kwargs: library_options,
)
pkgconfig.generate(
  service_library,
  description: 'Routes, models, admin endpoints and signals for Bulkhead',
  requires: [http_library, clients_library],
)
