add_component(PUBLIC convc_spec)
