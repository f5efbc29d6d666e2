// One loop for GCC's OpenMP or its OpenACC.

#include <omp.h>
#include <openacc.h>
#include <stdio.h>

int main(void) {
    int sum = 0, count = 0, on_device = 0;
#ifdef _OPENMP
#pragma omp target teams distribute parallel for num_teams(2) schedule(dynamic, 4) reduction(+ : sum) map(count, on_device)
    for (int i = 0; i < 100; i++) {
        sum += i;
        if (!i) on_device = !omp_is_initial_device();
#pragma omp atomic
        count++;
    }
#else
#pragma acc parallel loop reduction(+ : sum, count) copy(on_device)
    for (int i = 0; i < 100; i++) {
        sum += i, count++;
        if (!i) on_device = acc_on_device(acc_device_nvidia);
    }
#endif
    printf("%d %d, on the %s\n", sum, count, on_device ? "device" : "host");
}
