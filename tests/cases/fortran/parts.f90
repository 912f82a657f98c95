! Clauses that name a part of an array or an object leave the rest alone.
! FLAGS: -O2 -fstack-arrays
module parts
  type vector
    real(8) :: x(3) = 1
  end type
  type field
    real(8), allocatable :: values(:)
    integer :: step = 0
  end type
  type model
    type(field), allocatable :: fields(:)
  end type
contains
  elemental type(vector) function add(left, right)
    type(vector), intent(in) :: left, right
    add%x = left%x + right%x
  end function

  subroutine fetch(this)
    class(field) :: this
    !$omp target update from(this%values)
  end subroutine

  subroutine count_up(bins, n)
    real(8) :: bins(*)
    !$omp parallel do reduction(+:bins(2:n)) default(none)
    do i = 1, 30
      bins(2 + mod(i, 2)) = bins(2 + mod(i, 2)) + 1
    end do
  end subroutine

  integer function letters(words, n)
    character(*) :: words(n)
    letters = 0
    !$omp target teams loop reduction(+:letters)
    do i = 1, n
      letters = letters + len_trim(words(i))
    end do
  end function
end module

program main
  use parts
  type(model) :: world
  type(vector) :: vectors(2, 3), unit
  real(8) :: bins(3, 50), grid(4, 2)
  integer :: rows(2) = [4, 2]
  complex :: z = (1, 2)

  allocate (world%fields(2))
  world%fields(2)%values = [1, 2]
  !$omp target enter data map(to: world)
  !$omp target
  world%fields(2)%values(2) = 7
  !$omp end target
  world%fields(2)%step = 5
  !$omp target update from(world%fields(2)%values)
  call fetch(world%fields(2))
  if (world%fields(2)%values(2) /= 7 .or. world%fields(2)%step /= 5) error stop 1
  !$omp target exit data map(release: world)

  bins = 1
  k = 40
  !$omp target teams distribute parallel do reduction(+:bins(:, k))
  do i = 1, 30
    bins(1 + mod(i, 3), k) = bins(1 + mod(i, 3), k) + 1
  end do
  call count_up(bins, 3)
  if (any(bins(:, k) /= 11) .or. any(bins(:, 1) /= [1, 16, 16]) .or. sum(bins) /= 210) error stop 2
  if (letters(['ab ', 'abc'], 2) /= 5) error stop 3

  grid = 1
  !$omp target teams distribute parallel do private(unit)
  do j = 1, 2
    vectors(:, j) = add(vectors(:, j), unit)
    grid(rows, j) = grid(rows, j) + 1
    if (j == 3) print *, z
  end do
  if (vectors(2, 2)%x(3) /= 2 .or. any(grid(:, 2) /= [1, 2, 1, 2])) error stop 4

  !$omp target teams loop
  do j = 1, 2
    !$omp loop bind(parallel)
    do i = 1, 4
      grid(i, j) = i
    end do
  end do
  !$omp parallel loop
  do i = 1, 4
    grid(i, 2) = grid(i, 2) + i
  end do
  if (grid(4, 2) /= 8) error stop 5
end
