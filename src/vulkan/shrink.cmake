# Turns the SPIR-V words in INPUT into the bytes that shaders.c reads, in OUTPUT: about a third as
# many. Both files are lists of C numbers, and COMMON lists the words that get a byte each.
file(READ ${INPUT} text)

# The names of variables and functions lie between OpSource and the first OpDecorate.
string(FIND "${text}" "0x00030003," names_begin)
string(REGEX MATCH "0x000[34]0047," first_decoration "${text}")
string(FIND "${text}" "${first_decoration}" names_end)
if(names_begin GREATER 0 AND names_begin LESS names_end)
  string(SUBSTRING "${text}" 0 ${names_begin} head)
  string(SUBSTRING "${text}" ${names_end} -1 tail)
  set(text "${head}${tail}")
endif()

# CMake's patterns take quadratic time over a long text, so it goes through in pieces.
string(REPLACE "\n" "" text "${text}")
string(LENGTH "${text}" length)
set(piece_length 2200) # Whole words.
set(digit "([0-9a-f])")
set(byte "([0-9a-f][0-9a-f])")
set(bytes "")
foreach(at RANGE 0 ${length} ${piece_length})
  string(SUBSTRING "${text}" ${at} ${piece_length} piece)
  set(code 192)
  foreach(word IN LISTS COMMON)
    string(REPLACE ${word} ${code} piece "${piece}")
    math(EXPR code "${code} + 1")
  endforeach()
  string(REGEX REPLACE "0x000000([0-9ab].)" "0x\\1" piece "${piece}")
  string(REGEX REPLACE "0x00000${digit}${byte}" "0xd\\1,0x\\2" piece "${piece}")
  string(REGEX REPLACE "0x000${digit}00${byte}" "0xe\\1,0x\\2" piece "${piece}")
  string(REGEX REPLACE "0x0000${byte}${byte}" "0xf2,0x\\1,0x\\2" piece "${piece}")
  string(REGEX REPLACE "0x${byte}${byte}${byte}${byte}" "0xf4,0x\\1,0x\\2,0x\\3,0x\\4" piece
                       "${piece}")
  string(APPEND bytes "${piece}\n")
endforeach()
file(WRITE ${OUTPUT} "${bytes}")
