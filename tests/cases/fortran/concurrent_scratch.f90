! Without `local`, an iteration may still use whatever it defines first.
! FLAGS: -O2 -stdpar
subroutine copy(to, from, n)
  real :: to(*), from(*)
  do concurrent (i = 1:n)
    to(i) = from(i)
  end do
end

program main
  type pair
    real :: x, y
  end type
  type(pair) :: both
  real :: work(4), sums(300), copies(300)
  real, target :: cells(300)
  real, pointer :: cell
  integer :: places(300)

  places = [(301 - i, i = 1, 300)]
  do concurrent (i = 1:300)
    do k = 1, 4
      work(k) = i
    end do
    both = pair(sum(work), 1)
    cell => cells(i)
    cell = both%x + both%y
    j = places(i)
    sums(j) = 1
    sums(j) = sums(j) + cell
  end do
  if (any(sums(300:1:-1) /= [(4 * i + 2, i = 1, 300)])) error stop 1

  do concurrent (i = 1:300)
    if (i == 7) work(1) = 70
    if (i == 7) sums(i) = work(1)
  end do
  call copy(copies, sums, 300)
  if (work(1) /= 70 .or. any(copies /= sums) .or. copies(7) /= 70) error stop 2
end
