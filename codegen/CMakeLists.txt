add_component(PUBLIC convc_planner PRIVATE Halide::Halide)
