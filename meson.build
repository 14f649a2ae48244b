project(
  'bulkhead',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wconversion',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wvla',
    '-Wno-missing-field-initializers',
    '-fno-semantic-interposition',
    '-fno-plt',
    '-ftls-model=initial-exec',
  ),
  language: 'c',
)

threads = dependency('threads')
jansson = dependency('jansson', version: '>=2.14')
pkgconfig = import('pkgconfig')

subdir('framework')
if get_option('tests').allowed()
  subdir('tests')
endif
