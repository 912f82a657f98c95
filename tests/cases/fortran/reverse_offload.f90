! A kernel's `device(ancestor: 1)` region works on the host's originals, or on copies of what has none.
! DEVICES: cpu
! FLAGS: -O1
! OUTPUT: before
! OUTPUT: from the host: 7
! OUTPUT: after
program reverse_offload
  implicit none
  !$omp requires reverse_offload
  integer :: a(4), seen(2), own
  integer, allocatable :: b(:)
  a = 1
  b = [1, 2, 3]
  !$omp target map(to: a, b) map(from: seen) private(own)
  own = 7
  a(1) = 50
  b(1) = 5
  print *, 'before'
  !$omp target device(ancestor: 1) map(a, own) map(always, tofrom: b)
  print '(a, i0)', 'from the host: ', own
  a(2) = a(1) + 1
  b(3) = sum(b)
  own = 8
  !$omp end target
  print *, 'after'
  seen = [a(2) + own, b(3)]
  !$omp end target
  if (any(a /= [1, 2, 1, 1]) .or. any(b /= [5, 2, 10]) .or. any(seen /= [9, 10])) stop 1
end program
