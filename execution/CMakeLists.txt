add_component(PUBLIC convc_emit convc_io)
