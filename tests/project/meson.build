project('sum', 'c', default_options: ['werror=true', 'warning_level=3'])
openmp = dependency('openmp')
sum = library('sum', 'sum.c', 'weight.c', dependencies: openmp)
executable('main', 'main.c', link_with: sum, dependencies: openmp)
