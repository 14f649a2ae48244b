test(
  'monitor',
  executable(
    'test-monitor',
    files('events.c', 'figures.c', 'json.c'),
    dependencies: test_support_dep,
  ),
  suite: 'monitor',
  kwargs: test_options,
)
