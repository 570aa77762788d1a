add_component(PUBLIC convc_target PRIVATE Halide::Halide)

if(CONVC_TESTS OR CONVC_BENCH)
    set(Halide_NO_DEFAULT_FLAGS ON)  # Keeps Halide.h a system header, so that its warnings are suppressed.
    add_halide_generator(conv2d_generator SOURCES conv2d_generator.cpp LINK_LIBRARIES convc_generators)
endif()
