core_sources += files(
  'caller.c',
  'gate.c',
  'group.c',
  'hooks.c',
  'job.c',
  'pool.c',
  'sample.c',
  'tabs.c',
  'workers.c',
)
