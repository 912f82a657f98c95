! Of the selectors that hold, the one with the highest score is chosen.
program metadirective_scores
  use omp_lib
  implicit none
  integer :: threads(3), i

  !$omp metadirective when(implementation={vendor(llvm)}: parallel do num_threads(2)) &
  !$omp& when(device={kind(host)}: parallel do num_threads(3)) &
  !$omp& when(device={kind(host, gpu)}: parallel do num_threads(4))
  do i = 1, 1
    threads(1) = omp_get_num_threads()
  end do

  !$omp metadirective when(device={kind(host)}: parallel do num_threads(2)) &
  !$omp& when(device={kind(host)}, user={condition(.true.)}: parallel do num_threads(4))
  do i = 1, 1
    threads(2) = omp_get_num_threads()
  end do

  !$omp target map(threads)
  !$omp metadirective when(construct={target}: parallel do num_threads(2)) &
  !$omp& when(device={kind(nohost)}: parallel do num_threads(5))
  do i = 1, 1
    threads(3) = omp_get_num_threads()
  end do
  !$omp end target

  if (any(threads /= [3, 4, 5])) error stop 1
end program
