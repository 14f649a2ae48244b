core_sources += files(
  'future.c',
  'join.c',
  'promise.c',
  'steps.c',
  'submit.c',
  'time.c',
  'wait.c',
)
