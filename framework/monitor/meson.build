core_sources += files(
  'figures.c',
  'monitor.c',
  'render.c',
  'subscribers.c',
  'watch.c',
)
