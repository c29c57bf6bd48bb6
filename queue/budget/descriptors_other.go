//go:build !unix

package budget

// descriptorLimit has nothing to read, as Windows gives a process millions of handles.
func descriptorLimit() int { return enoughDescriptors }
