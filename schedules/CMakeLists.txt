add_component(PUBLIC convc_generators PRIVATE Halide::Halide)
