package contract

import (
	"errors"
	"io/fs"
	"slices"
	"testing"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/require"
)

func TestDirectoryAttributes(t *testing.T) {
	runOnEachKind(t, func(t *testing.T, e fixture) {
		ctx, superuser := t.Context(), fake.Superuser
		if e.sandbox != nil {
			superuser = e.sandbox.User
		}
		if err := e.FS.Chown(ctx, e.dir, user, "analysts"); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("Chown to a group of which the user is no member gives %v", err)
		}
		require.NoError(t, e.connectAs(t, superuser).FS.Chown(ctx, e.dir, user, "analysts"))
		if info := e.statPath(t, e.dir); info.Owner != user || info.Group != "analysts" {
			t.Errorf("after Chown, the owner is %s:%s", info.Owner, info.Group)
		}

		entry := hadoop.ACLEntry{Default: true, Type: hadoop.ACLGroup, Name: "auditors", Perm: 5}
		if err := e.FS.SetACL(ctx, e.dir, []hadoop.ACLEntry{entry}); e.Generation != hadoop.Hadoop1 {
			require.NoError(t, err)
			if acl, err := e.FS.GetACL(ctx, e.dir); err != nil || !slices.Contains(acl, entry) {
				t.Errorf("after SetACL, GetACL gives %v, %v", acl, err)
			}
		}
		require.NoError(t, e.FS.SetACL(ctx, e.dir, nil))
		if acl, err := e.FS.GetACL(ctx, e.dir); err != nil || len(acl) > 0 {
			t.Errorf("after SetACL with no entries, GetACL gives %v, %v", acl, err)
		}

		if hasQuota, err := e.FS.HasQuota(ctx, e.dir); hasQuota || err != nil {
			t.Errorf("HasQuota of a new directory gives %v, %v", hasQuota, err)
		}
		require.NoError(t, e.FS.DisableErasureCoding(ctx, e.dir))
		if e.statPath(t, e.dir).ErasureCoded {
			t.Error("a directory with the replication policy counts as erasure-coded")
		}
	})
}

func TestRemoveEntry(t *testing.T) {
	runOnEachKind(t, func(t *testing.T, e fixture) {
		dir := e.createSubdir(t, "dir").dir
		e.writeFile(t, dir+"/file", nil)
		if err := e.FS.RemoveEntry(t.Context(), dir); err == nil || errors.Is(err, hadoop.ErrUnavailable) {
			t.Errorf("RemoveEntry of a directory with a child gives %v", err)
		}
		e.statPath(t, dir+"/file")
		for _, name := range []string{dir + "/file", dir + "/file", dir} {
			require.NoError(t, e.FS.RemoveEntry(t.Context(), name))
		}
		if _, err := e.FS.Stat(t.Context(), dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("after RemoveEntry, Stat gives %v", err)
		}
	})
}
