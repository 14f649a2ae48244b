core_sources += files(
  'config.c',
  'effective.c',
  'environment.c',
  'file.c',
  'problems.c',
  'settings.c',
  'url.c',
)
