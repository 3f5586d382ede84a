package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ReaderLifetime is how long a reader is kept after the latest request for it.
const ReaderLifetime = 30 * time.Second

// ReaderState says whether a reader can be used.
// +kubebuilder:validation:Enum=Starting;Ready;Failed
type ReaderState string

// The states of a reader. One that has failed is tried again at the next request.
const (
	ReaderStarting ReaderState = "Starting"
	ReaderReady    ReaderState = "Ready"
	ReaderFailed   ReaderState = "Failed"
)

// Reader is a short-lived pod that serves a Task's volume to the trysail command.
// +structType=atomic
type Reader struct {
	// Pod names the pod.
	Pod string `json:"pod"`
	// State is Starting, Ready or Failed.
	State ReaderState `json:"state"`
	// Message says what it waits for, or why it failed.
	// +optional
	Message string `json:"message,omitempty"`
	// ExpiresAt is when the pod is deleted, unless it is asked for again.
	ExpiresAt metav1.Time `json:"expiresAt"`
}
