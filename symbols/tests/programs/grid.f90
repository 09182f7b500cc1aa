! A module procedure with an OpenMP loop, and an external procedure.
module grid
contains
  subroutine relax(cells, n)
    integer :: n, i
    real :: cells(n)
    !$omp parallel do
    do i = 1, n
      cells(i) = cells(i) / 3 ! @relax
    end do
  end subroutine
end module

subroutine outside(x)
  real :: x
  x = x * 5 ! @outside
end subroutine
