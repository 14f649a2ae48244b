demo_programs = []
foreach name : ['gateway', 'profile', 'profile-backend', 'skills', 'skills-backend']
  demo_programs += executable(
    name,
    name / 'main.c',
    dependencies: service_dep,
    install: true,
    install_dir: programs_dir,
  )
endforeach
