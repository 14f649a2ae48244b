# Built here so that they are linted. The tests also build and run them against an installed copy.
foreach name : ['cancel_hook', 'first', 'futures', 'nested']
  executable(name, name + '.c', dependencies: bulkhead_dep)
endforeach
if llhttp.found()
  executable('service', 'service.c', dependencies: service_dep)
endif
