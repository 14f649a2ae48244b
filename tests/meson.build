check = dependency('check', version: '>=0.15', required: get_option('tests'))
if not check.found()
  subdir_done()
endif

subdir('support')

subdir('base')
subdir('policy')
subdir('loop')

if llhttp.found()
  subdir('http')
  if sqlite.found()
    subdir('clients')
  endif
endif
