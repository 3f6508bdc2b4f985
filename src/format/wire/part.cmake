pteron_require_header(jsmn.h libjsmn-dev)
