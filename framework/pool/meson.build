core_sources += files(
  'caller.c',
  'gate.c',
  'group.c',
  'guest.c',
  'hooks.c',
  'job.c',
  'policies.c',
  'pool.c',
  'retries.c',
  'sample.c',
  'tabs.c',
  'workers.c',
)
