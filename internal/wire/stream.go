package wire

import (
	"context"
	"errors"

	"github.com/freshet-run/freshet/llm"
)

type (
	Draft struct{}
	Reply struct{}
)

func (m *model) Stream(context.Context, *llm.Request, func(llm.Delta)) (llm.Response, error) {
	return llm.Response{}, errors.Join(m.unusable, errors.ErrUnsupported)
}
