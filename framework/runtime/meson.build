core_sources += files(
  'runtime.c',
)
