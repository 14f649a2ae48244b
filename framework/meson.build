public_headers = include_directories('include')
private_headers = include_directories('.', 'include')

# The soname changes when a public struct does.
library_options = {
  'include_directories': private_headers,
  'implicit_include_directories': false,
  'gnu_symbol_visibility': 'hidden',
  'version': meson.project_version(),
  'soversion': '0',
  'install': true,
  'install_rpath': '$ORIGIN',
}

core_sources = []
subdir('base')
subdir('loop')
subdir('pool')
subdir('future')
subdir('config')
subdir('monitor')
subdir('runtime')

core_library = both_libraries(
  'bulkhead',
  core_sources,
  dependencies: [threads, jansson],
  kwargs: library_options,
)
pkgconfig.generate(core_library, description: 'Bounded worker pools, one for each dependency')
install_headers('include/bulkhead.h')
install_subdir('include/bulkhead', install_dir: get_option('includedir'))

# The programs of this project link statically, so they run from wherever they are installed.
bulkhead_dep = declare_dependency(
  link_with: core_library.get_static_lib(),
  include_directories: public_headers,
  dependencies: [threads, jansson],
)

if llhttp.found()
  subdir('http')
  subdir('clients')
  subdir('service')
  service_dep = declare_dependency(
    link_with: [
      service_library.get_static_lib(),
      clients_library.get_static_lib(),
      http_library.get_static_lib(),
    ],
    dependencies: [bulkhead_dep, sqlite, llhttp],
  )
endif
