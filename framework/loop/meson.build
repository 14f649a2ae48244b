core_sources += files(
  'context.c',
  'inbox.c',
  'lag.c',
  'loop.c',
  'timer.c',
  'watcher.c',
)
