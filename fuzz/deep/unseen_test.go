package deep

// unseen are used only to measure the search, and never to develop it.
var unseen = []program{}
