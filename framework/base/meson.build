core_sources += files(
  'agenda.c',
  'clock.c',
  'error.c',
  'histogram.c',
  'log.c',
  'text.c',
)
