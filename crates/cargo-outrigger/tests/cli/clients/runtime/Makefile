# A build that knows nothing of the simulator.

test: hello
	./hello

hello: hello.o twice.o
	nvcc $(FLAGS) $^ -o $@

%.o: %.cu
	nvcc $(FLAGS) -dc $<
