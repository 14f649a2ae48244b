test(
  'pool',
  executable(
    'test-pool',
    files('admission.c', 'cancel.c', 'context.c', 'deadlines.c', 'hooks.c', 'stress.c', 'workers.c'),
    dependencies: test_support_dep,
  ),
  suite: 'pool',
  kwargs: test_options,
)
