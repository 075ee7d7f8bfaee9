"""A grammar compiler toolkit for neural trees and networks."""
