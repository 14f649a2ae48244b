service_sources = files('admin.c', 'faults.c', 'loops.c', 'router.c', 'service.c', 'threaded.c')
