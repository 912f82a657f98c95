! Three stale reads by Fortran's runtime, one that a mask avoids, and a component that was never set.
program bugs
  implicit none
  type cell
    real(8) :: density = 1, energy
  end type
  type(cell), allocatable :: cells(:)
  integer :: a(8) = 0, b(8) = 0, c(8) = 0, d(8) = 0, i
  integer, allocatable :: copy(:)
  real(8) :: total
  namelist /state/ c
  !$omp target data map(a, b, c, d)
  !$omp target
  a(8) = 1; b(8) = 1; c(8) = 1; d(8) = 1
  !$omp end target
  print *, maxloc(d, mask=[(i < 8, i = 1, 8)])
  print *, findloc(a, 1)
  allocate(copy, source=b)
  write (*, nml=state)
  !$omp end target data
  allocate(cells(4))
  if (any(cells%density /= 1)) error stop 1
  !$omp target map(to: cells) map(from: total)
  total = cells(2)%density * cells(2)%energy
  !$omp end target
end program
