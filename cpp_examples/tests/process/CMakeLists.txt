plain_test(forked_seeds forked_seeds.cpp)
