package zkmem

// fourLetterWord answers a command that stands in for a connection's first frame.
func (s *Server) fourLetterWord(word string, _ int) (text string, known bool) {
	return "imok", word == "ruok"
}
