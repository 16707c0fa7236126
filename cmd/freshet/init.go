package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/freshet-run/freshet/config"
)

func initCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a freshet.yaml to start from, and its schema for editors",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.loadEnv(); err != nil {
				return err
			}
			starter := config.Starter(s.options())
			if _, err := config.Parse(s.path(), starter, nil); err != nil {
				return err
			}
			file, err := os.OpenFile(s.path(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
			if errors.Is(err, fs.ErrExist) {
				return usagef("%s exists; remove it, or name another file with -c", s.path())
			}
			if err != nil {
				return err
			}
			_, err = file.Write(starter)
			schema := filepath.Join(filepath.Dir(s.path()), "freshet.schema.json")
			if err := errors.Join(err, file.Close(), os.WriteFile(schema, config.Schema(), 0o644)); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s and %s. Next:\n  freshet run \"What is 17 times 23?\"\n  freshet serve\n", s.path(), schema)
			return err
		},
	}
	cmd.Flags().StringVar(&s.model, "model", "", "the `PROVIDER/MODEL` to write in the file")
	return cmd
}
